"""Read a prior that a user wrote as a table."""

from dataclasses import replace

from humanprior.data.names import column_order, is_numbered, numbered
from humanprior.errors import InputError
from humanprior.priors.prior import Prior
from humanprior.reader.inputs import read_file
from humanprior.reader.roles.known import Known, Options


def read_prior_matrix(name: str, options: Options) -> Prior:
    """A K×K table. Its rows and its columns are each put in order by their names."""
    reading, _ = read_file(name, "probs", Known(replace(options, id_column=None)), key="prior")
    values, columns = reading.part.values[:], reading.part.classes.names
    rows = reading.keys[0].coded.array().tolist() if reading.keys else []
    if columns and is_numbered(columns):
        values, columns = values[:, column_order(columns, numbered(len(columns)), name)], None
    wanted = numbered(len(rows)) if is_numbered(rows) else columns
    order = column_order(rows, wanted, f"The first column of {name}") if rows and wanted else None
    try:
        return Prior(values if order is None else values[order], columns)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
