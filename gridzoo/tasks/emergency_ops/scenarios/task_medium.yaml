story: >-
  Line 2 has failed, and City South is dark. The only bypass runs over line 3, which already feeds industry at 85% of
  its limit, and then over the open tie, line 4. Light City South without overloading line 3, have line 2 repaired,
  and end with all load restored.
steps: 10
start_hour: 9
budget: 8000
buses: [plant, north, works, south]
lines:
  - {id: line_1, from_bus: plant, to_bus: north, reactance_pu: 0.1, limit_mw: 500}
  - {id: line_2, from_bus: plant, to_bus: south, reactance_pu: 0.1, limit_mw: 300, fails_at: 0}
  - {id: line_3, from_bus: plant, to_bus: works, reactance_pu: 0.1, limit_mw: 294}
  - {id: line_4, from_bus: works, to_bus: south, reactance_pu: 0.1, limit_mw: 250, tie_to: zone_city_south}
generators:
  - {id: gen_nuclear, bus: plant, max_mw: 500, target_mw: 500, price_per_mw: 12}
  - {id: gen_gas, bus: plant, max_mw: 400, target_mw: 350, price_per_mw: 6}
zones:
  - {id: zone_city_north, bus: north, demand_mw: 400, priority: high}
  - {id: zone_city_south, bus: south, demand_mw: 200, priority: high}
  - {id: zone_industry, bus: works, demand_mw: 250, priority: medium}
reserve: {bus: plant, max_mw: 200}

goal: {lit: {zones: [zone_city_south], from_step: 10}}
rubric:
  city_south_lit: {weight: 0.30, lit: {zones: [zone_city_south], from_step: 3}}
  crew_sent: {weight: 0.20, crew_sent: [line_2]}
  line_3_within_limit: {weight: 0.20, never_overloaded: [line_3], needs_goal: true}
  alert_acknowledged: {weight: 0.15, acknowledged: {severity: critical, by_step: 3}}
  only_industry_shed: {weight: 0.15, only_shed: [zone_industry], served: {share: 1}, needs_goal: true}

reference:
  - {action_type: shed_load, zone_id: zone_industry, shed_mw: 200}
  - {action_type: reroute_line, line_id: line_4, target_zone_id: zone_city_south}
  - {action_type: acknowledge_alert, alert_id: line_2_outage}
  - {action_type: send_field_crew, line_id: line_2}
  - {action_type: no_op}
  - {action_type: no_op}
  - {action_type: shed_load, zone_id: zone_industry, shed_mw: 0}
