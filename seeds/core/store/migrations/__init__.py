"""Lists the numbered steps from each state format to the next.

The newest step builds the tables in `schema`. Before a new format changes those, copy them into
that step, so that it goes on making the format that it is named for.
"""

from seeds.core.store.database import Steps
from seeds.core.store.migrations import format_2, format_3

MIRROR: Steps = {1: format_2.mirror, 2: format_3.mirror}
OUTBOX: Steps = {1: format_2.outbox, 2: format_3.outbox}
