from humanprior.core.align import Part
