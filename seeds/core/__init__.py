"""What the features stand on. It knows none of them, and `seeds.app.wiring` plugs them in.

Data flows one way through its parts:

1. `relay` follows the relay's log.
2. `engine` stores each event in the mirror, which `store` keeps, and reconciles whatever the event
   touches. That lets each feature decide, and files the outcome as a work item.
3. `checks` runs the checks that a decision asks for.
4. `publishing` takes the next work item, signs its event once, and sends it until the log has it.

`domain` has the pure types that all of these share, starting with the ledger.
"""
