"""The two methods that Iqbal, Ogundimu and Rubio (2025) compare their search with."""
