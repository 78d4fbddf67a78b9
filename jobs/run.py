"""ray job submit --working-dir . -- python jobs/run.py <the arguments of raystab run>"""

import sys

from raystab.cli import main

main(["run", *sys.argv[1:]])
