"""Full-width expectimax over stratified samples."""
