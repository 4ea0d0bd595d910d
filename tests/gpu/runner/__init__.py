"""The parts of run.py: cases are planned, built, carried out, judged and summarised."""
