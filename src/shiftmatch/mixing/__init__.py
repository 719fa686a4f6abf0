"""Learning from several labelled domains, with a weight for each (Blitzer et al., 2007)."""
