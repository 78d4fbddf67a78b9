"""ray job submit --working-dir . -- python jobs/experiment.py <as for raystab experiment>"""

import sys

from raystab.commands.app import main

main(["experiment", *sys.argv[1:]])
