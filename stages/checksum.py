"""Write a checksum of one model's weights and of its outputs, for the stages that take all."""

from humanprior.pipeline.params import run, write_checksums

if __name__ == "__main__":
    run(write_checksums)
