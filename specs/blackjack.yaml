# Blackjack from an endless deck, after example 5.1 of Sutton and Barto, but with no bonus for a natural.
# The dealer draws a card at each step once the player has stuck, and stops at 17.
#   tabplan solve specs/blackjack.yaml
#   tabplan evaluate specs/blackjack.yaml --agent stick-on-20
tabplan: 1
title: Blackjack
mdp:
  kind: rules
  discount: 1
  state:
    turn: [player, house, over]
    mine: 2..31             # totals count every ace as 1
    my_ace: bool
    dealer: 1..26
    dealer_ace: bool
  action: {play: [stick, hit]}
  allowed: turn == player or play == stick
  start:
    turn: player
    mine: first + second
    my_ace: first == 1 or second == 1
    dealer: shown
    dealer_ace: shown == 1
  terminal: turn == over
  let:
    # Face cards count 10. A step that reads only draws and parameters can be shared within `start`.
    first: min(uniform(1, 13), 10)
    second: min(uniform(1, 13), 10)
    shown: min(uniform(1, 13), 10)
    card: min(uniform(1, 13), 10)
    # One ace counts 11 where that does not bust the hand.
    my_score: mine + 10 if my_ace and mine <= 11 else mine
    dealer_score: next.dealer + 10 if next.dealer_ace and next.dealer <= 11 else next.dealer
    result: 1 if dealer_score > 21 else (my_score > dealer_score) - (my_score < dealer_score)
  next:
    mine: mine + card if play == hit else mine
    my_ace: my_ace or (play == hit and card == 1)
    dealer: dealer + card if play == stick else dealer
    dealer_ace: dealer_ace or (play == stick and card == 1)
    turn: (over if next.mine > 21 else player) if play == hit else (over if dealer_score >= 17 else house)
  reward: 0 if next.turn != over else -1 if play == hit else result
agents:
  stick-on-20:              # the policy of the book's figure 5.1
    act:
      kind: fixed
      policy:
        rule:
          play: hit if turn == player and my_score < 20 else stick
