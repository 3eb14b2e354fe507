"""Time csvm beside its peers: `make bench DATA=folder`. pytest collects nothing here."""
