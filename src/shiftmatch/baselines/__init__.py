"""The methods that Cao, Long and Wang (2018) compare with: KMM, TCA, TJM and LSSA."""
