"""Converting between Monte Carlo and Hessian sets, with validphys's names."""

from partonlab.config.productions.destinations import Destination
from partonlab.providers.writing import write_set
from partonlab.report.blocks import Note
from partonlab.sets.lhapdf.writing import WrittenSet


def mc2hessian(mc2hessian_destination: Destination, installgrid: bool) -> list[WrittenSet | Note]:
    """Writes FOLDER/sets/PDF_hessian_NEIG: `Neig` eigenvectors from the replicas of `pdf`, found at `Q`.

    This is the published form of MC2H. For new work use `compress` with `method: mc2h`, which keeps the uncertainties
    of ratios and cross sections much better.
    """
    written: list[WrittenSet | Note] = [*write_set(mc2hessian_destination)]
    if installgrid:
        text = (
            f"installgrid: {mc2hessian_destination.pdf.name} was not installed, since a set is written only under the "
            "output folder. To use it, add that folder's `sets` to LHAPDF_DATA_PATH."
        )
        written.append(Note(text, is_warning=True))
    return written


def write_hessian_to_mc_watt_thorne(watt_thorne_destination: Destination) -> list[WrittenSet]:
    """Writes FOLDER/sets/MC_PDF_NAME: `num_members` replicas of the Hessian set `pdf`, as `sample` makes them."""
    return write_set(watt_thorne_destination)
