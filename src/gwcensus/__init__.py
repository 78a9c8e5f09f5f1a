"""gwcensus"""
