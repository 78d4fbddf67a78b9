"""ray job submit --working-dir . -- python jobs/experiment.py <the arguments of raystab experiment>"""

import sys

from raystab.cli import main

main(["experiment", *sys.argv[1:]])
