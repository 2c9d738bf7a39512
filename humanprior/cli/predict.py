"""Score new images with the model and the calibrator of a bundle."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.deploy.predict import predict


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="from the ship stage")
    parser.add_argument(
        "images", metavar="IMAGES", help="a folder of any depth, or a table with a column of paths"
    )
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="also write the K most probable classes"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N")
    text = "go on without the images that cannot be read, and list them"
    parser.add_argument("--skip-broken", action="store_true", help=text)
    text = "also write the model's own scores, for monitor, threshold and --adapt"
    parser.add_argument("--logits-out", type=Path, metavar="FILE", help=text)
    text = "also write the model's features, for a calibrator that needs them beside the logits"
    parser.add_argument("--features-out", type=Path, metavar="FILE", help=text)
    options.add_trust(parser)
    options.add_out(parser, "FILE", ".npy, .zarr, .parquet, .csv or .tsv")


def run(args: Namespace) -> None:
    names = ("top_k", "device", "logits_out", "features_out", "skip_broken", "trust_remote_code")
    how = {name: getattr(args, name) for name in names}
    predict(args.bundle, args.images, args.out, **how)
    also = f", and their logits to {args.logits_out}" if args.logits_out else ""
    also += f", and their features to {args.features_out}" if args.features_out else ""
    print(f"Wrote the images' probabilities to {args.out}{also}.")
