"""Takes random configurations through random edits, and compares Oxisol with Terraform at each step.

A seed becomes a list of steps in `scenarios`, which changes a `configuration` by `edits` and `refactorings`, and writes
it as `hcl`. A step and the state before it are a `case`. Each engine has a `run` of the case, which gives `facts`.
`compare` finds the facts that differ and are not `deliberate`, and `reduce` shrinks a case that has any.
`session` does all this for one seed.
"""
