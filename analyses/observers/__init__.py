"""People's answers, a pair of classes at a time, against distance from learners' hyperplanes."""
