# The paper's figures, and how each is checked. `measure` names a function in measures.py, `rule`
# one in claims.py, and `study` the preset that can check it. With `only`, other studies do not.
- claim: HPC lowers NLL against votes, from the raw model
  source: Abstract
  paper: 0.197
  measure: {gain: {target: votes, reference: uncalibrated}}
  differs: The paper has a ResNet-18, and builds its prior from the images that it scores.
- claim: HPC lowers NLL against votes, from temperature on votes
  source: Table 5 (0.57 to 0.54)
  paper: 0.053
  measure: {gain: {target: votes}}
- claim: HPC lowers ECE against labels, from the raw model
  source: Abstract
  paper: 0.239
  measure: {fall: {metric: ece, method: hpc, reference: uncalibrated}}
  differs: The main table shows what temperature on labels alone does to ECE.
- claim: Accuracy falls by at most 0.25 points
  source: Abstract, Eq. 10
  paper: 0.0025
  rule: at_most
  format: .2%
  measure: {accuracy_change: {method: hpc, absolute: false}}
- claim: Proxy priors recover most of the human prior's gain over the raw model
  source: Section 5
  paper: 0.87
  measure: {proxy_recovery: {reference: uncalibrated}}
  differs: The study's proxy prior. This gain includes the temperature's; the next row leaves that out.
- claim: Proxy priors recover most of the human prior's gain over temperature
  source: Section 5
  paper: 0.87
  measure: {proxy_recovery: {reference: temperature on votes}}
- claim: CLIP's confusions correlate with people's
  source: Abstract, Table 18
  paper: 0.87
  format: .2f
  measure: {prior_correlation: {prior: clip-centroid}}
  study: cifar10-encoders
  differs: Ours is off the diagonal, since the diagonal alone puts a correlation near 1.
- claim: DINOv2-large's confusions correlate with people's
  source: Table 18
  paper: 0.83
  format: .2f
  measure: {prior_correlation: {prior: dinov2-neighbour}}
  study: cifar10-encoders
  only: [cifar10-encoders, cifar10-paper]
  differs: Ours is off the diagonal too. cifar10-encoders has 2,000 images at 112 px.
- claim: CLIP's prior recovers most of the human prior's gain over temperature
  source: Section 4.1 (83% to 87%)
  paper: 0.83
  measure: {proxy_recovery: {reference: temperature on votes}}
  study: cifar10-encoders
  only: [cifar10-encoders, cifar10-paper]
  differs: The centroid prior, as the paper's formula has it.
- claim: At the highest severity, HPC lowers NLL against votes, from the raw model
  source: Abstract
  paper: 0.21
  measure: {severity_gain: {reference: uncalibrated}}
  study: cifar10-shift
  differs: Regenerated corruptions, unless the study is cifar10-c. The votes are for clean images.
- claim: The gain grows from the lowest severity to the highest
  source: Abstract, Section 4.1 (14% to 21%)
  paper: 0.07
  measure: {severity_gain: {reference: uncalibrated, over_lowest: true}}
  study: cifar10-shift
- claim: At the highest severity, HPC beats temperature on votes
  source: Table 2 (1.36 to 1.16, on average)
  paper: 0.147
  measure: {severity_gain: {reference: temperature on votes}}
  study: cifar10-shift
  differs: The paper's temperature seems to be fitted on labels.
- claim: With real votes on noisy images, HPC lowers NLL at the highest level, from the raw model
  source: Abstract
  paper: 0.21
  measure: {severity_gain: {reference: uncalibrated, highest: 3}}
  study: imagenet16h
  only: [imagenet16h]
  differs: ImageNet-16H's four levels of phase noise. The fit is at the mildest.
- claim: With real votes on noisy images, the gain grows from the lowest level to the highest
  source: Abstract, Section 4.1 (14% to 21%)
  paper: 0.07
  measure: {severity_gain: {reference: uncalibrated, over_lowest: true, lowest: 0, highest: 3}}
  study: imagenet16h
  only: [imagenet16h]
- claim: With real votes on noisy images, HPC beats temperature on votes at the highest level
  source: Table 2 (1.36 to 1.16, on average)
  paper: 0.147
  measure: {severity_gain: {reference: temperature on votes, highest: 3}}
  study: imagenet16h
  only: [imagenet16h]
- claim: The gap in ECE between groups narrows, from the raw model
  source: Abstract, Table 15
  paper: 0.45
  measure: {group_gap_fall: {}}
  differs: The paper marks Table 15 synthetic. Our groups are in params.yaml.
- claim: The correction costs under 0.1% of a forward pass
  source: Abstract, Table 4
  paper: 0.001
  rule: at_most
  format: .3%
  measure: {overhead: {}}
  differs: The worst batch size, at the study's own class count and on its device.
- claim: The correction takes 11.9 ms for 32 rows of 1,000 classes
  source: Table 4
  paper: 11.9
  rule: at_most
  format: .2f
  measure: {milliseconds: {classes: 1000, batch: 32}}
  differs: The paper marks Table 4 synthetic, for a V100. Ours is on the CPU.
- claim: Temperature first (hpc+ts) lowers HPC's ECE further
  source: Abstract, Table 5 (2.64 to 2.50)
  paper: 0.053
  measure: {fall: {metric: ece, method: hpc+ts, reference: hpc}}
- claim: Conformal sets are smaller than after temperature, at the same coverage
  source: Abstract, Figure 3
  measure: {set_change: {figure: set_size, score: lac, lower_is_better: true}}
  differs: LAC sets for labels, at the highest coverage in params.yaml. The paper gives no figure.
- claim: Conformal sets are four times as coherent
  source: Figure 5
  paper: 3.0
  format: +.0%
  measure: {set_change: {figure: coherence, score: prior, lower_is_better: false}}
  differs: The prior score against LAC after temperature, judged by a matrix that neither used.
- claim: Conformal coverage survives shift (the shortfall at the highest severity)
  source: Appendix E.4
  paper: 0.01
  rule: at_most
  measure: {coverage_shortfall: {}}
  study: cifar10-shift
  differs: The paper gives no tolerance; one point is ours.
- claim: On CIFAR-100, HPC lowers NLL from temperature
  source: Abstract, Table 3 (1.29 to 1.24)
  paper: 0.039
  measure: {gain: {target: labels}}
  study: cifar100
  only: [cifar100, cifar100-folders]
  differs: The paper has a CLIP prior. cifar100-folders has a probed ResNet-18 and a DINOv2 prior.
- claim: On CIFAR-100, HPC lowers NLL against votes
  source: Table 14 (1.85 to 1.62)
  paper: 0.124
  measure: {gain: {target: votes, reference: uncalibrated}}
  study: null
  only: []
  differs: No votes exist for CIFAR-100's test images, so no command can check this.
- claim: On ImageNet, hpc+ts lowers NLL from temperature
  source: Abstract, Table 12 (0.92 to 0.89)
  paper: 0.033
  measure: {gain: {target: labels, method: hpc+ts}}
  study: imagenet
  only: [imagenet]
- claim: On ImageNet-200, HPC lowers NLL from temperature
  source: Table 3 (0.88 to 0.85)
  paper: 0.034
  measure: {gain: {target: labels}}
  study: imagenet200
  only: [imagenet200]
  differs: ImageNet-R's 200 classes, since the paper's are unpublished.
- claim: On ImageNet-V2, hpc+ts lowers NLL from temperature
  source: Table 12 (1.18 to 1.05)
  paper: 0.11
  measure: {gain: {target: labels, method: hpc+ts}}
  study: imagenet-v2
  only: [imagenet-v2]
- claim: People take a cat for a dog
  source: Figure 2
  paper: 0.31
  rule: about
  format: .3f
  measure: {confusion: {true_class: cat, reported_class: dog}}
- claim: People take an automobile for a truck
  source: Figure 2
  paper: 0.28
  rule: about
  format: .3f
  measure: {confusion: {true_class: automobile, reported_class: truck}}
- claim: People take a bird for an airplane
  source: Figure 2
  paper: 0.19
  rule: about
  format: .3f
  measure: {confusion: {true_class: bird, reported_class: airplane}}
- claim: Temperature scaling changes accuracy
  source: Tables 3 and 12 (72.8% to 73.4%)
  paper: 0.006
  rule: about
  format: .2%
  measure: {accuracy_change: {method: temperature on labels, absolute: true}}
  differs: Scaling keeps the order of the classes, so it cannot.
- claim: Measured ECE is within 15% of Theorem 1's bound (the share of the bound that is slack)
  source: Section 4.5, Figure 6
  paper: 0.15
  rule: at_most
  measure: {bound_slack: {}}
- claim: Eq. 27 asks for 8,000 annotations at K = 10, ε = 0.05, δ = 0.01
  source: Theorem 2, Remark 1
  paper: 8000
  rule: about
  format: ",.0f"
  measure: {annotations_needed: {classes: 10, epsilon: 0.05, delta: 0.01}}
- claim: 8,000 annotations give a prior within 0.05, 99 times in 100
  source: Theorem 2, Remark 1
  paper: 0.05
  rule: at_most
  format: .3f
  measure: {resampled_error: {annotations: 8000}}
- {claim: The correction minimises the KL objective, source: "Abstract, Eq. 4", rule: every_rule, measure: {lemma: {statement: Eq. 4}}}
- {claim: "At α = 1 the output is C[ŷ]", source: Theorem 5, rule: every_rule, measure: {lemma: {statement: Theorem 5}}}
- {claim: A certain prediction becomes its row of Cα, source: Theorem 6, rule: every_rule, measure: {lemma: {statement: Theorem 6}}}
- {claim: "With an accurate prior, NLL falls as α rises", source: Lemma A.1, rule: every_rule, measure: {lemma: {statement: Lemma A.1}}}
- {claim: The ranking is kept below a critical α, source: Lemma A.2, rule: every_rule, measure: {lemma: {statement: Lemma A.2}}}
- {claim: A wide margin keeps the top class, source: Section 3.2, rule: every_rule, measure: {lemma: {statement: Top-1 condition}}}
- {claim: The correction is Lipschitz in the 2-norm, source: Lemma 2, rule: every_rule, measure: {lemma: {statement: Lemma 2}}}
- {claim: A small change of p moves the output little, source: Proposition 4, rule: every_rule, measure: {lemma: {statement: Proposition 4}}}
