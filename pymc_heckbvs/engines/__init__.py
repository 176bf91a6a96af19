"""An engine scores the models of one design, searches among them and draws from them."""
