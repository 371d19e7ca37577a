import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { daemonFolder, freePorts, startDaemon } from './daemon.js';
import { requireInstalled } from './installed.js';

const KEYS = { accessKeyId: 'testkey', secretAccessKey: 'testsecret' };
/** The one that it serves when a request has no prefix. */
const BUCKET = 'warehouse';

/**
 * SeaweedFS: an Iceberg REST catalog, and the S3 store that holds its tables. The catalog checks no credentials, vends none,
 * and loses commits that race.
 */
export async function startRestCatalog() {
  const weed = requireInstalled('seaweedfs');
  const folder = daemonFolder();
  const credentials = [{ accessKey: KEYS.accessKeyId, secretKey: KEYS.secretAccessKey }];
  const identity = { name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List', 'Tagging'] };
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities: [identity] }));

  const names = ['master', 'volume', 'filer', 's3'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await freePorts(names.length + 1);
  const port = Object.fromEntries([...names, 's3.port.iceberg'].map((name, at) => [name, ports[at]]));
  const flags = {
    ...port,
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 64,
    'volume.max': 100,
    s3: true,
    's3.config': 's3.json',
  };
  const url = `http://127.0.0.1:${port['s3.port.iceberg']}`;
  const endpoint = `http://127.0.0.1:${port['s3.port']}`;
  const command = [weed, 'server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const { stop } = await startDaemon(folder, command, async () => {
    await fetch(`${url}/v1/config`, { signal: AbortSignal.timeout(5000) });
    const master = `127.0.0.1:${port['master.port']}.${port['master.port.grpc']}`;
    const shell = promisify(execFile)(weed, ['shell', '-master', master], { cwd: folder, timeout: 30_000 });
    shell.child.stdin!.end(`s3tables.bucket -create -name ${BUCKET} -account 000000000000\n`);
    await shell;
  });
  return { url, store: { endpoint, region: 'us-east-1', ...KEYS }, stop };
}

export type RestCatalog = Awaited<ReturnType<typeof startRestCatalog>>;
