"""How far a sheet's values reach.

fastexcel makes room for the whole rectangle, and ends the process if there is too little. So it is
given no sheet that has not been measured.
"""

from dataclasses import dataclass

from falaj.steps.excel.areas import LAST_COLUMN, LAST_ROW, Position, cell_name

MAX_CELLS = 64 << 20


class TooLargeError(Exception):
    """It says what is too large, and leaves the file to the one who catches it."""


@dataclass(slots=True)
class Extent:
    sheet: str
    elsewhere: int = 0
    """The cells of other sheets that are held at the same time."""
    lowest: Position = (0, 0)
    rightmost: Position = (0, 0)

    @property
    def cells(self) -> int:
        return self.elsewhere + self.lowest[0] * self.rightmost[1]

    def include(self, row: int, column: int) -> None:
        if row <= self.lowest[0] and column <= self.rightmost[1]:
            return
        if row > LAST_ROW or column > LAST_COLUMN:
            raise TooLargeError(
                f"sheet {self.sheet!r}: it has a value at {cell_name(row, column)}, and a sheet "
                f"ends at {cell_name(LAST_ROW, LAST_COLUMN)}. Delete that cell, or save it as CSV."
            )
        if row >= self.lowest[0]:
            self.lowest = row, column
        if column > self.rightmost[1]:
            self.rightmost = row, column
        if self.cells > MAX_CELLS:
            far = dict.fromkeys(cell_name(*cell) for cell in (self.rightmost, self.lowest))
            counted = "empty ones and earlier sheets" if self.elsewhere else "empty ones"
            raise TooLargeError(
                f"sheet {self.sheet!r}: its values reach as far as {' and '.join(far)}, and the "
                f"limit is {MAX_CELLS:,} cells, {counted} included. Delete stray cells, or save it "
                "as CSV."
            )
