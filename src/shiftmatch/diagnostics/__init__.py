"""What can be learnt of a shift without the target's labels."""
