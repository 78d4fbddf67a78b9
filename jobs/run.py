"""ray job submit --working-dir . -- python jobs/run.py <the arguments of raystab run>"""

import sys

from raystab.commands.app import main

main(["run", *sys.argv[1:]])
