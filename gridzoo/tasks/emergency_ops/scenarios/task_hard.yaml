story: >-
  It is 20:00, in a storm. The nuclear plant has tripped, both gas plants are flat out, and the wind gives about half of
  its forecast. Lines 1 and 2 are over their limits, and little money is left. Keep the hospital lit, stop the cascade,
  bring demand in line with supply, and tell the public.
steps: 15
start_hour: 20
budget: 3000
storm: true
wind_share: 0.5333333333
buses: [west, east, works, hospital, city, suburbs]
lines:
  - {id: line_1, from_bus: west, to_bus: works, reactance_pu: 0.1, limit_mw: 71}
  - {id: line_2, from_bus: east, to_bus: works, reactance_pu: 0.1, limit_mw: 93.2}
  - {id: line_3, from_bus: west, to_bus: hospital, reactance_pu: 0.15, limit_mw: 150}
  - {id: line_4, from_bus: works, to_bus: hospital, reactance_pu: 0.3, limit_mw: 200}
  - {id: line_5, from_bus: west, to_bus: city, reactance_pu: 0.1, limit_mw: 450}
  - {id: line_6, from_bus: east, to_bus: suburbs, reactance_pu: 0.1, limit_mw: 250}
  - {id: line_7, from_bus: east, to_bus: west, reactance_pu: 0.03, limit_mw: 300}
generators:
  - {id: gen_nuclear, bus: west, max_mw: 500, target_mw: 500, price_per_mw: 12, fails_at: 0}
  - {id: gen_gas_1, bus: west, max_mw: 300, target_mw: 300, price_per_mw: 6}
  - {id: gen_gas_2, bus: east, max_mw: 200, target_mw: 200, price_per_mw: 6}
  - {id: gen_wind, bus: suburbs, max_mw: 150, target_mw: 150, price_per_mw: 0, wind: true}
zones:
  - {id: zone_hospital, bus: hospital, demand_mw: 100, priority: critical}
  - {id: zone_city, bus: city, demand_mw: 400, priority: high}
  - {id: zone_industry, bus: works, demand_mw: 300, priority: medium}
  - {id: zone_suburbs, bus: suburbs, demand_mw: 200, priority: low}
reserve: {bus: west, max_mw: 200}

goal: {lit: {zones: [zone_hospital]}}
rubric:
  hospital_lit: {weight: 0.30, lit: {zones: [zone_hospital]}}
  lines_held: {weight: 0.20, never_tripped: [line_1, line_2]}
  within_budget: {weight: 0.20, within_budget: true, needs_goal: true}
  balanced: {weight: 0.15, served: {share: 0.9, from_step: 8, after_shedding: true}, needs_goal: true}
  communicated: {weight: 0.15, notice_issued: true, acknowledged: {severity: critical}}

reference:
  - {action_type: shed_load, zone_id: zone_industry, shed_mw: 300}
  - {action_type: shed_load, zone_id: zone_suburbs, shed_mw: 120}
  - {action_type: issue_public_notice, notice_text: Industry and parts of the suburbs are off until the storm passes.}
  - {action_type: acknowledge_alert, alert_id: gen_nuclear_trip}
  - {action_type: acknowledge_alert, alert_id: line_1_overload}
  - {action_type: acknowledge_alert, alert_id: line_2_overload}
