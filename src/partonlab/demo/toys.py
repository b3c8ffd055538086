"""The toys, as the finder of sets sees them."""

from pathlib import Path

from partonlab.demo import catalogue
from partonlab.sets.base import PdfSet


class Toys:
    names = catalogue.FITS.keys()

    def folder_of(self, name: str) -> Path:
        return catalogue.folder_of(name)

    def build(self, name: str) -> None:
        # Imported late: most runs fit no toy.
        from partonlab.demo.building import build

        build(name)

    def outline(self, name: str) -> PdfSet:
        from partonlab.demo.building import ToyOutline

        return ToyOutline(name)


TOYS = Toys()
