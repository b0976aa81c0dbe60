"""The parts that all the features share: the TaskRequester, the Verifier, jobs and the market.

The core imports no feature, and `seeds.app.wiring` plugs the features in.

Data flows one way through its parts:

1. `following` reads the relay's log, through the HTTP client in `relay`, and verifies each event.
2. `engine` stores each event in the mirror, which `store` keeps, and reconciles whatever the event
   touches. That lets each feature decide, and files the outcome as a work item.
3. `checks` runs the checks that a decision asks for.
4. `publishing` takes the next work item, signs its event once, and sends it until the log has it.

`domain` has the pure types that all of these share. Start reading at `domain/ledger.py`.
"""
