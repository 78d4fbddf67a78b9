paper:
  {seeds: 5, epochs: {mnist: 200, cifar10: 100}, images: 60000, vgg_width: 64,
   methods: [gradient, deeplift, lime]}
reduced:
  {seeds: 5, epochs: {mnist: 15, cifar10: 10}, images: 4000, vgg_width: 8,
   methods: [gradient, deeplift, lime]}
