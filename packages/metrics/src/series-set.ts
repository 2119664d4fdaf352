import type { Registry } from 'prom-client'
import {
  Family,
  type HistogramDefinition,
  type Labels,
  type MetricDefinition,
  type Series,
} from './family.ts'
import { type Cell, Histogram } from './tallies.ts'

/**
 * The series of one thing with a lifetime, such as a watch or a controller. Disposing the set takes
 * them off the registry. Without a registry they count and nobody sees it.
 */
export class SeriesSet implements Disposable {
  readonly #registry: Registry | undefined
  readonly #labels: Labels
  readonly #added: [Family, Series][] = []

  /** `labels` go on every series of the set. */
  constructor(registry: Registry | undefined, labels: Labels = {}) {
    this.#registry = registry
    this.#labels = labels
  }

  /** Keep the cell and raise its `value`. */
  counter(definition: MetricDefinition, labels?: Labels): Cell {
    const cell = { value: 0 }
    this.counterFrom(definition, () => cell.value, labels)
    return cell
  }

  /** A counter that is kept elsewhere; `read` runs on each scrape. */
  counterFrom(definition: MetricDefinition, read: () => number, labels?: Labels): void {
    this.#add('counter', definition, read, labels)
  }

  /** `read` runs on each scrape. */
  gauge(definition: MetricDefinition, read: () => number, labels?: Labels): void {
    this.#add('gauge', definition, read, labels)
  }

  histogram(definition: HistogramDefinition, labels?: Labels): Histogram {
    const histogram = new Histogram(definition.buckets)
    this.#add('histogram', definition, histogram, labels)
    return histogram
  }

  [Symbol.dispose](): void {
    for (const [family, series] of this.#added.splice(0)) family.series.delete(series)
  }

  #add(type: Family['type'], definition: MetricDefinition, source: Series['source'], labels?: Labels): void {
    if (!this.#registry) return
    const family = Family.on(this.#registry, type, definition)
    const series = { labels: labels ? { ...this.#labels, ...labels } : this.#labels, source }
    family.series.add(series)
    this.#added.push([family, series])
  }
}
