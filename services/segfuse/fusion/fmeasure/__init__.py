"""The criterion `fmeasure`: the best mean boundary F-measure, by iterated conditional modes."""
