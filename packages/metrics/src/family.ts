import type { Metric, Registry } from 'prom-client'
import { Histogram } from './tallies.ts'

export type Labels = Readonly<Record<string, string>>

export interface MetricDefinition {
  readonly name: string
  readonly help: string
}

export interface HistogramDefinition extends MetricDefinition {
  readonly buckets: readonly number[]
}

export interface Series {
  readonly labels: Labels
  readonly source: Histogram | (() => number)
}

type MetricType = 'counter' | 'gauge' | 'histogram'

interface Sample {
  readonly metricName: string
  readonly labels: Labels
  value: number
}

/**
 * One metric name on a prom-client registry. prom-client's own classes hash the labels on every
 * update; this one reads plain numbers when it is scraped.
 */
export class Family {
  readonly series = new Set<Series>()
  readonly aggregator = 'sum'
  /** Not read-only: a registry in OpenMetrics mode renames counters. */
  name: string
  readonly help: string
  readonly type: MetricType
  readonly #buckets: readonly number[]

  private constructor(type: MetricType, definition: MetricDefinition | HistogramDefinition) {
    this.type = type
    this.name = definition.name
    this.help = definition.help
    this.#buckets = 'buckets' in definition ? definition.buckets : []
  }

  static on(registry: Registry, type: MetricType, definition: MetricDefinition): Family {
    const existing = registry.getSingleMetric(definition.name)
    if (existing instanceof Family) return existing
    const family = new Family(type, definition)
    registry.registerMetric(family as unknown as Metric)
    return family
  }

  /** What the registry calls on a scrape. Series with equal labels, as from two operators, add up. */
  async get(): Promise<MetricDefinition & { type: MetricType; aggregator: string; values: Sample[] }> {
    const byLabels = new Map<string, Sample[]>()
    for (const series of this.series) {
      const id = Object.values(series.labels).join('\n')
      const samples = this.#samples(series)
      const twin = byLabels.get(id)
      if (twin) twin.forEach((sample, at) => (sample.value += samples[at]!.value))
      else byLabels.set(id, samples)
    }
    const { name, help, type, aggregator } = this
    return { name, help, type, aggregator, values: [...byLabels.values()].flat() }
  }

  /** Series belong to what they measure, so `registry.resetMetrics()` leaves them alone. */
  reset(): void {}

  #samples({ labels, source }: Series): Sample[] {
    if (!(source instanceof Histogram)) return [{ metricName: this.name, labels, value: source() }]
    let count = 0
    const samples = Array.from(source.counts, (inBucket, at): Sample => {
      const le = String(this.#buckets[at] ?? '+Inf')
      return { metricName: `${this.name}_bucket`, labels: { ...labels, le }, value: (count += inBucket) }
    })
    samples.push({ metricName: `${this.name}_sum`, labels, value: source.sum })
    samples.push({ metricName: `${this.name}_count`, labels, value: count })
    return samples
  }
}
