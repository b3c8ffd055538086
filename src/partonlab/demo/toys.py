"""The toys, as the finder of sets sees them."""

from pathlib import Path

from partonlab.demo import catalogue


class Toys:
    names = catalogue.FITS.keys()

    def folder_of(self, name: str) -> Path:
        return catalogue.folder_of(name)

    def build(self, name: str) -> None:
        # Imported late: most runs fit no toy.
        from partonlab.demo.building import build

        build(name)


TOYS = Toys()
