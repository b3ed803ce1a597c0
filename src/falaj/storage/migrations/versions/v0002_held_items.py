"""What a child's reader delivered is only held until the run that waits for it has completed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("falaj_delivered", sa.Column("holder", sa.BigInteger))
