import { eventually } from 'keelson/testing'

declare function find(): Promise<{ name: string } | undefined>

export const found: { name: string } = await eventually(async () => (await find()) ?? null)
export const passed: true = await eventually(async () => (await find()) !== undefined)
await eventually(async () => {
  await find()
})
// @ts-expect-error An absent object would count as success.
await eventually(() => find())
