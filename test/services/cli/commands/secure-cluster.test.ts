import { once } from 'node:events';
import { copyFileSync, readFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import { connect } from 'node:tls';
import { pino } from 'pino';
import { Agent, fetch } from 'undici';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Certificate } from '../../../../lib/access/certificate.js';
import { NunatakClient } from '../../../../lib/client/index.js';
import { innerTlsOf } from '../../../../services/cli/processes/inner-tls.js';
import { startNatsServer } from '../../../../services/cli/processes/nats-server.js';
import { connectBus } from '../../../../services/cli/roles/nats-client.js';
import { tokensInFolder } from '../../../../services/cli/roles/token-source.js';
import { describeWithOpenssl, makeCertificate } from '../../../support/certificates.js';
import { describeWithNats } from '../../../support/programs.js';
import { type Server, startServer } from '../../../support/servers.js';
import { eventually } from '../../../support/waiting.js';
import { PLAN_SHAPES, queryAll } from '../../../support/warehouse.js';
import { openWorkplace } from '../command.js';

const { at, put, run } = openWorkplace();
const ADMIN = 'an-admin-token-from-a-secret';

describeWithOpenssl('TLS', () => {
  let authority: ReturnType<typeof makeCertificate>;
  let ca: string;
  beforeAll(() => {
    authority = makeCertificate(at(''), 'ca');
    ca = readFileSync(authority.cert, 'utf8');
  });

  it("is used between a cluster's processes where they can check the certificate", async () => {
    const nameFor = async (names: string, caFile?: string, issuer: typeof authority | null = authority) => {
      const { cert, key } = makeCertificate(at(''), 'probe', issuer ?? undefined, names);
      return (await innerTlsOf(await Certificate.read(cert, key), caFile, pino({ level: 'silent' })))?.name;
    };
    expect(await nameFor('DNS:localhost', authority.cert)).toBe('localhost');
    expect(await nameFor('IP:127.0.0.1', undefined, null)).toBe('127.0.0.1');
    expect(await nameFor('DNS:warehouse.example', authority.cert)).toBeUndefined();
    await expect(nameFor('DNS:localhost', authority.cert, null)).rejects.toThrow(/ca\.pem does not vouch for .*probe/);
  });

  describeWithNats('to a NATS that insists on it', () => {
    it('needs --tls-ca and a certificate to show, whether the URL begins with tls: or nats:', async () => {
      const { cert: certFile, key: keyFile } = makeCertificate(at(''), 'nats', authority);
      const server = await startNatsServer(at('nats-data'), at(''), { tls: { certFile, keyFile, name: '127.0.0.1' } });
      onTestFinished(async () => void (server.process.kill() && (await once(server.process, 'exit'))));
      const log = pino({ level: 'silent' });
      const verify = `verify: true, ca_file: ${JSON.stringify(authority.cert)}, cert_file`;
      put('nats.conf', readFileSync(at('nats.conf'), 'utf8').replace('cert_file', verify));
      server.process.kill('SIGHUP');
      const [tlsCa, stranger] = [authority.cert, makeCertificate(at(''), 'stranger')];
      const own = { tlsCa, tlsCert: certFile, tlsKey: keyFile };
      const infoWith = async (url: string, settings: Parameters<typeof connectBus>[1]) => {
        const bus = await connectBus(url, settings, log);
        const { info } = bus.connection;
        return bus.close().then(() => info);
      };
      await eventually(() => infoWith(server.url, own)).toMatchObject({ tls_verify: true });
      const apart = { tlsCa, tlsCert: stranger.cert, tlsKey: stranger.key, natsCert: certFile, natsKey: keyFile };
      await expect(infoWith(server.url, { tlsCa, natsCert: certFile })).rejects.toThrow('--nats-key');
      for (const url of [server.url, server.url.replace('tls:', 'nats:')]) {
        await expect(infoWith(url, {})).rejects.toThrow(/Cannot connect to NATS.*certificate/);
        expect(await infoWith(url, apart)).toMatchObject({ tls_required: true, tls_verify: true });
      }
    });
  });

  describeWithNats('in a cluster with an admin token and a pool', () => {
    let cluster: Server;
    const portOf = (role: string) => Number(new URL(cluster.listeners(role)[0]!.url).port);

    beforeAll(async () => {
      makeCertificate(at(''), 'server', authority);
      put('admin', `${ADMIN}\n`);
      put(
        'cluster.yaml',
        '{tls-cert: server.pem, tls-key: server.key, tls-ca: ca.pem, admin-token-file: admin, leaves: 1, slots-per-leaf: 1, pools: [{name: batch, slots: 1}]}',
      );
      cluster = await startServer('cluster', at('state/nunatak'), '--config', at('cluster.yaml'));
    });
    afterAll(() => cluster.stop());

    it('serves a client that has the CA and a token, which the state folder knows too', async () => {
      const flags = ['--server', cluster.url, '--tls-ca', 'ca.pem'];
      const { stdout: token } = await run(['token', 'create', '--user', 'ana', '--token-file', 'admin', ...flags]);
      const env = { NUNATAK_TOKEN: token };
      const answer = await run(['query', '--format', 'csv', 'SELECT 7 AS n', ...flags], { env });
      expect(answer).toEqual({ code: 0, stdout: 'n\n7\n', stderr: '' });
      await expect(cluster.client.list()).rejects.toThrow('certificate');
      expect(await tokensInFolder(at('state/nunatak')).stores[0].list()).toMatchObject([{ user: 'ana' }]);
    });

    it("runs stages on a pool's leaf, through a shuffle node that refuses others", async () => {
      const client = new NunatakClient(cluster.url, { token: ADMIN, ca });
      const sql = 'SELECT count(DISTINCT i % 5)::INTEGER FROM range(100) t(i)';
      const answer = await queryAll(client, sql, { ...PLAN_SHAPES.partitioned, pool: 'batch' });
      expect(answer).toMatchObject({ rows: [[5]], stats: { pool: 'batch' } });
      const dispatcher = new Agent({ connect: { ca } });
      const url = `${cluster.listeners('shuffle')[0]!.url}/v1/objects/run/name`;
      expect((await fetch(url, { method: 'PUT', body: 'x', dispatcher })).status).toBe(401);
      await dispatcher.destroy();
    });

    it('takes a renewed certificate up on every listener, that of NATS included', async () => {
      const renewed = makeCertificate(at(''), 'renewed', authority);
      copyFileSync(renewed.cert, at('server.pem'));
      copyFileSync(renewed.key, at('server.key'));
      const subjectAt = async (port: number, isNats = false) => {
        const plain = createConnection(port, '127.0.0.1');
        // NATS greets a client before the handshake.
        await once(plain, isNats ? 'data' : 'connect');
        const socket = connect({ socket: plain, host: '127.0.0.1', ca });
        await once(socket, 'secureConnect');
        const { subject } = socket.getPeerCertificate();
        socket.destroy();
        return subject.CN;
      };
      for (const role of ['coordinator', 'leaf', 'shuffle'])
        await eventually(() => subjectAt(portOf(role))).toBe('renewed');
      await eventually(() => subjectAt(cluster.log.find(({ role }) => role === 'nats')!.port!, true)).toBe('renewed');
      expect(JSON.stringify([cluster.log, cluster.text])).not.toContain(ADMIN);
    });
  });
});
