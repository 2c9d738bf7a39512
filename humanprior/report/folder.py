"""The fixed names in a report's folder."""

from humanprior.io.ownership import Kind

CALIBRATOR = "calibrator.hpc"
LABEL = ".humanprior-report"
REPORT = Kind("report", label=(LABEL, ""))
