"""Write a checksum of one model's shift tables, for the stages that take all."""

from humanprior.pipeline.params import run, write_checksums

if __name__ == "__main__":
    run(write_checksums)
