import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { BasicConstraintsExtension, SubjectAlternativeNameExtension, X509CertificateGenerator } from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

async function issue(subject: string, extension, issuer?) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await X509CertificateGenerator.create({
    subject,
    issuer: issuer?.subject ?? subject,
    notBefore: new Date(Date.now() - 60_000),
    publicKey: keys.publicKey,
    signingKey: (issuer?.keys ?? keys).privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [extension],
  });
  return { subject, keys, pem: `${certificate.toString('pem')}\n` };
}

/** A certificate for 127.0.0.1, signed by an intermediate authority whose root nobody gets. */
export async function certificateChain() {
  const authority = new BasicConstraintsExtension(true, undefined, true);
  const intermediate = await issue('CN=intermediate', authority, await issue('CN=root', authority));
  const { pem, keys } = await issue(
    'CN=server',
    new SubjectAlternativeNameExtension([{ type: 'ip', value: '127.0.0.1' }]),
    intermediate,
  );
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' });
  return { intermediate: intermediate.pem, cert: pem, key };
}
