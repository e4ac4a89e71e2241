# The stock image. It holds no platform: `berth manifests` puts that in a ConfigMap, which the Deployment mounts.
FROM node:26-slim AS build
WORKDIR /berth
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.ts

FROM node:26-slim
WORKDIR /berth
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts && npm cache clean --force
COPY examples/starter examples/starter
COPY --from=build /berth/dist dist
RUN ln -s /berth/dist/cli/main.js /usr/local/bin/berth
ENV NODE_ENV=production
USER 65532:65532
ENTRYPOINT ["berth"]
CMD ["controller"]
