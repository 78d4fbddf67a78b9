"""ray job submit --working-dir . -- python jobs/check.py <the arguments of raystab check>"""

import sys

from raystab.commands.app import main

main(["check", *sys.argv[1:]])
