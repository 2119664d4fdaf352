export { electionRules, type LeaseRule, shardingRules } from './rules.ts'
export { type LeaseOptions, type LeaseSettings, leaseSettings } from './settings.ts'
