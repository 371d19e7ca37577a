import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { findOnPath } from '../infra/installed.js';
import { describeWithProgram } from './programs.js';

export function describeWithOpenssl(name: string, tests: () => void) {
  describeWithProgram('openssl', findOnPath('openssl'), name, tests);
}

interface Files {
  cert: string;
  key: string;
}

/** Writes `NAME.pem` and `NAME.key`. Without an issuer the certificate signs itself, and can be an issuer. */
export function makeCertificate(folder: string, name: string, issuer?: Files, names = 'IP:127.0.0.1'): Files {
  const [cert, key] = [join(folder, `${name}.pem`), join(folder, `${name}.key`)];
  const flags = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'.split(' ');
  const signing = issuer ? ['-CA', issuer.cert, '-CAkey', issuer.key, '-addext', 'basicConstraints=CA:FALSE'] : [];
  const subject = ['-subj', `/CN=${name}`, '-addext', `subjectAltName=${names}`];
  execFileSync('openssl', [...flags, ...signing, ...subject, '-keyout', key, '-out', cert], { stdio: 'pipe' });
  return { cert, key };
}
