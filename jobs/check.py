"""ray job submit --working-dir . -- python jobs/check.py <the arguments of raystab check>"""

import sys

from raystab.cli import main

main(["check", *sys.argv[1:]])
