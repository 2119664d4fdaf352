export type { HistogramDefinition, Labels, MetricDefinition } from './family.ts'
export { SeriesSet } from './series-set.ts'
export type { Cell, Histogram } from './tallies.ts'
