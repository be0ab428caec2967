"""The first stage of a proof: functions as a graph in exact rationals, where terms cancel."""
