"""Everything that touches a disk or a network. Internal."""
