import { createHash } from 'node:crypto'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'

const officialIndex =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml'
const goNames: Record<string, string> = { x64: 'amd64', ppc64: 'ppc64le', win32: 'windows' }

interface Index {
  releases?: Record<string, Record<string, { hash: string; selfLink: string }>>
}

export function archiveName(version: string): string {
  const platform = [process.platform, process.arch].map((name) => goNames[name] ?? name).join('-')
  return `envtest-${version}-${platform}.tar.gz`
}

/** Unpacks etcd, kube-apiserver and kubectl into `prefix`/bin, if the archive has the index's SHA-512. */
export async function installFromEnvtest(
  prefix: string,
  version: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const [{ parse }, { extract }] = await Promise.all([import('yaml'), import('tar')])
  const indexUrl = env.KEELSON_ENVTEST_INDEX || officialIndex
  const index = parse((await download(indexUrl)).toString()) as Index | null
  const release = index?.releases?.[version]?.[archiveName(version)]
  if (!release) throw new Error(`${indexUrl} does not list ${archiveName(version)}`)
  const archive = await download(release.selfLink)
  const hash = createHash('sha512').update(archive).digest('hex')
  if (hash !== release.hash) {
    throw new Error(`${release.selfLink} has the SHA-512 ${hash}, but the index says ${release.hash}`)
  }
  const [file, cwd] = [join(prefix, 'archive.tar.gz'), join(prefix, 'bin')]
  await mkdir(cwd, { recursive: true })
  await writeFile(file, archive)
  await extract({ file, cwd, strip: 2, strict: true, preserveOwner: false })
  await rm(file)
}

async function download(url: string): Promise<Buffer> {
  process.stderr.write(`Downloading ${url}\n`)
  const response = await fetch(url).catch((error: Error) => {
    throw new Error(`cannot fetch ${url}: ${((error.cause ?? error) as Error).message}`, { cause: error })
  })
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  return Buffer.from(await response.arrayBuffer())
}
