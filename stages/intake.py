"""Join the rows with each model's outputs, and judge the annotators and the models."""

from humanprior.crowd.intake import intake
from humanprior.crowd.screening import Dropping
from humanprior.data.checks import check_scores
from humanprior.data.sample import Sample
from humanprior.io.samples import read_outputs, read_sample, write_sample
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.questions import for_each_question


@for_each_question()
def main(paths: Paths) -> None:
    models = param("study.models", list[str])

    def read() -> Sample:
        sample = read_sample(paths.rows)
        outputs = {x: sample.outputs.get(x) or read_outputs(paths.outputs(x)) for x in models}
        for model, own in outputs.items():
            if own.role != "encoder":
                check_scores(own.logits, are_probs=False, name=f"The output of {model}")
        return sample.with_outputs(outputs)

    write_sample(paths.sample, intake(read, {}, param("drop_unreliable", Dropping)))


if __name__ == "__main__":
    run(main)
