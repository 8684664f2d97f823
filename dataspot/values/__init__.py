"""What a column's type means, and values as Arrow and Python hold them. Pure, no I/O."""
