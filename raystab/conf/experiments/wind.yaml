paper: {hours: 7384, replicates: 30}
reduced: {hours: 2000, replicates: 20}
