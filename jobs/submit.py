"""spark-submit jobs/submit.py STAGE -c CONFIG [--as-of T | --date D [--to D2]]"""

import sys

from ringwatch.cli import main

if __name__ == "__main__":
    main(["stage", *sys.argv[1:]])
