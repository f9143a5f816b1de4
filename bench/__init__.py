"""Measures weir beside the Collector, df_engine and a plain TCP relay.

Each pipeline runs on one core, with acknowledgements on and eight requests in flight. First its
output for a sample of the input is checked field by field. Then, after one pass to warm it, its
CPU time is taken over further passes, in which every request must be acknowledged. The pipelines
take turns, and CPU time is the median of each one's runs.
"""
