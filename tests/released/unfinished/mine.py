def policy(position):
    return max(position.legal_columns, key=lambda column: position.board[column::7].count("0"))
