story: >-
  It is 18:00, and the evening peak has outrun supply. The city and industry are both short. Nuclear and gas have
  room, and the hydro plant is off. Restore supply quickly, with no needless action.
steps: 6
start_hour: 18
budget: 10000
buses: [north, dam, city, works]
lines:
  - {id: line_1, from_bus: north, to_bus: city, reactance_pu: 0.1, limit_mw: 700}
  - {id: line_2, from_bus: north, to_bus: works, reactance_pu: 0.1, limit_mw: 500}
  - {id: line_3, from_bus: dam, to_bus: city, reactance_pu: 0.1, limit_mw: 250}
  - {id: line_4, from_bus: works, to_bus: city, reactance_pu: 0.2, limit_mw: 200}
generators:
  - {id: gen_nuclear, bus: north, max_mw: 500, target_mw: 400, price_per_mw: 12}
  - {id: gen_gas, bus: north, max_mw: 300, target_mw: 200, price_per_mw: 6}
  - {id: gen_hydro, bus: dam, max_mw: 200, price_per_mw: 2}
zones:
  - {id: zone_city, bus: city, demand_mw: 600, priority: high}
  - {id: zone_industry, bus: works, demand_mw: 300, priority: medium}
reserve: {bus: city, max_mw: 200}

goal: {served: {share: 0.95}}
rubric:
  supply_restored: {weight: 0.35, served: {share: 0.95, in_part_from: 0.7}}
  right_plants: {weight: 0.25, raised: [gen_gas, gen_hydro], needs_goal: true}
  alerts_acknowledged: {weight: 0.15, acknowledged: {severity: any}}
  quick: {weight: 0.15, served: {share: 0.95, from_step: 4}}
  no_needless_action: {weight: 0.10, only_actions: [dispatch_generator, acknowledge_alert, no_op], needs_goal: true}

reference:
  - {action_type: dispatch_generator, generator_id: gen_hydro, target_mw: 200}
  - {action_type: dispatch_generator, generator_id: gen_gas, target_mw: 300}
  - {action_type: acknowledge_alert, alert_id: supply_short}
