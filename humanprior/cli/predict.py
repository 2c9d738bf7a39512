"""Score new images with the model and the calibrator of a bundle."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.vision.prediction import predict


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="from the ship stage")
    parser.add_argument(
        "images", metavar="IMAGES", help="a folder of any depth, or a table with a column of paths"
    )
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="also write the K most probable classes"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N")
    options.add_out(parser, "FILE", ".npy, .zarr, .parquet, .csv or .tsv")


def run(args: Namespace) -> None:
    predict(args.bundle, args.images, args.out, top_k=args.top_k, device=args.device)
    print(f"Wrote a row for each image to {args.out}.")
