"""The parts of e2e/test_chaos.py. driver.py uses all the others."""
