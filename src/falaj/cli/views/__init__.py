"""How things look. A view takes a width and gives lines, and never reads Rich markup."""
